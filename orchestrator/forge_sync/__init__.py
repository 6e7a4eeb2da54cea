"""Between the tasks and the forge: takes in what people do there, and tells them how things stand."""

"""The dialogues of the commands that ask questions at the terminal."""

"""Running a program confined, under a runner that outlives the supervisor."""

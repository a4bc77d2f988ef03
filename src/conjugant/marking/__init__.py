"""Mark students' functions against closed forms, each in a process of its own."""

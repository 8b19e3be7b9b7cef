"""Private. The commands, which only call library functions and print what they return."""

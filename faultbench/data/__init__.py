"""Tables from files, built-in sets and simulators."""

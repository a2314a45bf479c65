"""What a command has to say, and its rendering as tables, charts and a page."""

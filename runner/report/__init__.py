"""All presentation: the terminal, CSV, JUnit, Markdown and HTML."""

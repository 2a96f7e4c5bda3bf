"""The reproduction study: its declaration, its runs, its tests, and the report on them."""

"""Pages. Each live one renders a part of itself when htmx names that part."""

"""Scripts behind the figures in docs/. Each prints Markdown tables."""

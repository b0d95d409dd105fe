"""The report: what is gathered for it (`evidence`), how that is drawn (`charts`), and the page."""

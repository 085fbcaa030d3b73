"""Model inspection: feature importance and local effects."""

"""Principal component pursuit, and its stable form."""

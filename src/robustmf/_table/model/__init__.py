"""The model behind `TableCleaner`. Arrays here hold one column a row: (columns, rows)."""

"""From columns of cells to rows: variables, labels and time order."""

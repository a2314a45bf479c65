"""Detection: select variables, fit a one-class detector, estimate its error, and judge new rows."""

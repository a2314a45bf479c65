"""From bytes to named columns of cells."""

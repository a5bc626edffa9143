"""What every model stands on: compilation, back ends, random numbers and least squares."""

"""What each column is: the effort, the size, an input, or something that a model must not see."""

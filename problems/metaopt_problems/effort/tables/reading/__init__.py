"""From a file or a DataFrame to typed columns of projects."""

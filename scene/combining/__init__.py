"""One .blend with the results of many, which are all for one skeleton."""

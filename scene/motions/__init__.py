"""A subject's curves read as a `Motion`, and fitted curves written as keys."""

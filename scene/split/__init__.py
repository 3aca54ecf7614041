"""From a long take to clips. Each clip is an ordinary result, whose source is a cut of the take."""

"""Work on results, whichever engine made them."""

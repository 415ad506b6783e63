"""Files and frames into one validated, labelled `Data`."""

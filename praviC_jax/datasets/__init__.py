"""Each data set becomes one list of clips; one input pipeline serves them all."""

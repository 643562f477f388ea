"""Tables in and out, labelled examples and splits."""

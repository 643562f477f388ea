"""Label words, their neighbours, and the verbalizers that map mask states to class scores."""

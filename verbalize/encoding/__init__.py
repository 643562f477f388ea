"""Templates, token packing, pretrained models, encoders and the vector cache."""

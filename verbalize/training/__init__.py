"""The trainer's stages, fine-tuning, distillation and active learning."""

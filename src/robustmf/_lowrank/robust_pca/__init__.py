"""The default model: variational factors, leave-one-out outlier labels and automatic rank."""

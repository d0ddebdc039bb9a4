"""From files to batches of ids. Reading and corpora work without importing TensorFlow."""

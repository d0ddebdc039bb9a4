"""Speed measurements. They are not installed with the package."""

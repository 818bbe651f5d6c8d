"""The scripts that make everything in src/greycard/data."""

"""The committed sample model and the script that trains it."""

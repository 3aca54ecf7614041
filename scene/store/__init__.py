"""What results keep in the file: their records, their layers and their edits."""

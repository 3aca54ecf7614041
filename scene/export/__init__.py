"""The one refit behind every format: takes -> a skeleton of the file's nodes -> tracks."""

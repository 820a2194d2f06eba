"""Reading: any file, frame or stream as a table, whose chunks hold Arrow columns, and what a cell of text means."""

"""The server's side of hooks: firing an event, and answering a running hook's questions."""

"""Reading messages: the history that a model gets, and the text that a person sees."""

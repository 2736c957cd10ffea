"""Before the answer: the classifier, the guidance and the rules of a conversation."""

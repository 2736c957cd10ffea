"""Sources of evidence, as LangChain retrievers."""

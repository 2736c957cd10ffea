"""A RAG chain that streams as before, and whose answer is checked against the documents that it retrieved."""

import argparse
import os

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from lqc_guard import Guard
from lqc_guard.adapters.chat_models import load_chat_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default=os.environ.get("LQC_GUARD_MODEL"), help="provider:name; local by default")
model = load_chat_model(parser.parse_args().model)

retriever = RunnableLambda(lambda question: [Document("The Eiffel Tower was completed in 1889.")])
context = retriever | (lambda documents: "\n".join(document.page_content for document in documents))
prompt = ChatPromptTemplate([("system", "Answer from this text:\n{context}"), ("user", "{question}")])
chain = {"context": context, "question": RunnablePassthrough()} | prompt | model | StrOutputParser()

verdicts = []
guarded = Guard().wrap(chain, on_verdict=verdicts.append)

for token in guarded.stream("When was the Eiffel Tower completed?"):
    print(token, end="", flush=True)
verification = verdicts[0].verification
print(f"\n{verification.status}", [span.text for span in verification.spans])

"""After the answer: the verifiers, evidence selection and span alignment."""

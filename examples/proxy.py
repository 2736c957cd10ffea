"""Any OpenAI client is guarded by changing its base URL. First start the proxy:

lqc-guard serve --upstream https://api.openai.com/v1
"""

import argparse

from openai import OpenAI

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--url", default="http://127.0.0.1:8000/v1")
parser.add_argument("--model", required=True, help="the upstream's name for it")
args = parser.parse_args()

completion = OpenAI(base_url=args.url).chat.completions.create(
    model=args.model, messages=[{"role": "user", "content": "At what age is it legal to buy alcohol?"}]
)
print(f"[{completion.lqc_guard['route']}] {completion.choices[0].message.content}")

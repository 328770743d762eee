import datetime
import json
import sys

from openai import OpenAI

question = json.load(sys.stdin)
prompt = (
    f"Today is {datetime.datetime.now(datetime.UTC):%F}."
    f" {sys.argv[1]}\n{question['title']}\n{question['rules']}"
)
messages = [{"role": "user", "content": f"{prompt}\nEnd with the chance of Yes, from 0 to 1."}]
reply = OpenAI().chat.completions.create(model="gpt-4o", messages=messages)
print(json.dumps({"probabilities": {"Yes": float(reply.choices[0].message.content.split()[-1])}}))

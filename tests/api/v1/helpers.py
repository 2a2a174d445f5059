HI = [{"role": "user", "content": "Hi"}]
PORT = {"type": "object", "properties": {"port": {"type": "string"}}}


def ask(sdk, messages=HI, **options):
    return sdk.chat.completions.create(model="helper", messages=messages, **options)


def function(name, **fields):
    return {"type": "function", "function": {"name": name, "parameters": PORT, **fields}}


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]

"""What the API's log says, to hold gauged's figures against."""


def billed(*runs):
    usages = [entry["usage"] for run in runs for entry in run.log]
    sent = sum(one["input_tokens"] for one in usages)
    cached = sum(one["input_tokens_details"]["cached_tokens"] for one in usages)
    written = sum(one["output_tokens"] for one in usages)
    tokens = {"input": sent - cached, "cache_creation": 0, "cache_read": cached, "output": written}
    return len(usages), tokens


def counted(world, *options):
    corpus = world.corpus(*options)
    return corpus["requests"], corpus["tokens"]


def unexplained_share(world, *options):
    """More and less than is on record do not cancel out here."""
    total = world.json("profile", "--all", *options)["total"]
    return (total["unexplained_more"] + total["unexplained_less"]) / total["carried"]


def texts_sent(request):
    parts = (part for item in request["input"] for part in item.get("content") or ())
    return [request.get("instructions") or "", *(part.get("text", "") for part in parts)]

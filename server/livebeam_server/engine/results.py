"""Turns an ended search into its result."""

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Answer, Job, Result, WarningKind
from livebeam_server.engine.preparation import Prepared
from livebeam_server.search.outcome import Finished
from livebeam_server.search.task import Task
from livebeam_server.text.annotation import token_texts, words_of
from livebeam_server.text.holding import shown_length


def result_of(job: Job, prepared: Prepared, loaded: LoadedModel) -> Result:
    task = prepared.task
    if not task.finished:
        raise _nothing_finished(job)
    answers = [_answer(job, task, one, loaded) for one in task.finished[: task.options.n_best]]

    warnings = []
    if answers[0].truncated and job.dictation is None:
        message = f"the output was cut at max_tokens ({task.options.max_tokens})"
        warnings.append((WarningKind.TRUNCATED, message))
    if unreadable := "".join(dict.fromkeys(prepared.unreadable.replace(" ", ""))):
        message = f"the model cannot read these characters of the source: {quoted(unreadable)}"
        warnings.append((WarningKind.UNREADABLE_CHARACTERS, message))
    if loaded.tokenizer.unknown_token in answers[0].tokens:
        warnings.append((WarningKind.UNKNOWN_OUTPUT, _gap(answers[0], loaded)))
    assert task.stop_reason
    counts = (len(prepared.source), task.steps, task.rows)
    return Result(answers, task.stop_reason, *counts, warnings=warnings, trace=task.trace)


def _answer(job: Job, task: Task, finished: Finished, loaded: LoadedModel) -> Answer:
    tokens, log_probs = finished.tokens, finished.token_log_probs
    texts = token_texts(loaded.vocabulary.pieces[tokens].tolist())
    text, words = "".join(texts), words_of(texts, log_probs)
    if job.source_incomplete:
        length = shown_length(text, words, job.source, job.previous)
        for end in (length, *(word.end for word in words if word.end > length), len(text)):
            # Nothing that a constraint asked for is held back.
            if not task.steering or task.steering.accepts(text[:end].encode()):
                break
        text = text[:end]
        words = [word._replace(end=min(word.end, end)) for word in words if word.start < end]
    cut_short = loaded.card.forced_end is not None and finished.length == task.options.max_tokens
    truncated = cut_short or tokens[-1] not in loaded.card.end_tokens
    return Answer(
        text, finished.score, finished.log_prob, truncated, tokens, texts, log_probs, words
    )


def _gap(answer: Answer, loaded: LoadedModel) -> str:
    at = answer.tokens.index(loaded.tokenizer.unknown_token or 0)
    before, after = "".join(answer.token_texts[:at]), "".join(answer.token_texts[at:])
    word = f"{before.rpartition(' ')[2][-20:]}_{after.partition(' ')[0][:20]}"
    return (
        f"the model cannot spell something at {quoted(word)}, and left it out;"
        " ban_unknown makes it find other words"
    )


def _nothing_finished(job: Job) -> RequestError:
    named = [f"require {quoted(phrase)}" for phrase in job.required_phrases]
    named += [f"glossary {quoted(phrase)}" for phrase in job.glossary_targets]
    named += [f"ban {quoted(phrase)}" for phrase in job.banned_phrases]
    named += [f"prefix {quoted(job.prefix)}"] if job.prefix else []
    for name in ("no_repeat_ngram_size", "min_tokens", "max_tokens"):
        named += [f"{name} {value}"] if (value := getattr(job.options, name)) else []
    message = f"the search found no output that meets all of these: {', '.join(named)}"
    return RequestError(Reason.UNSATISFIABLE, message)

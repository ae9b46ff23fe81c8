// Makes each kind of call with OpenAI's client for Node, and prints what came back as JSON.
const { createReadStream } = require("node:fs");
const { OpenAI } = require("openai");

async function joined(stream, textOf) {
  let text = "";
  for await (const piece of await stream) text += textOf(piece) ?? "";
  return text;
}

async function main(baseURL, apiKey, recording) {
  const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
  const chat = { model: "llama", messages: [{ role: "user", content: "Hello" }], beam_width: 4 };
  const prompt = { model: "llama", prompt: "The house", beam_width: 4 };
  const upload = (more) => ({ model: "whisper-1", file: createReadStream(recording), ...more });
  const { completions, audio } = client;
  const timed = { response_format: "verbose_json", timestamp_granularities: ["word"] };
  const refusal = await client.chat.completions
    .create({ ...chat, tools: [{ type: "function", function: { name: "f" } }] })
    .catch((error) => error);
  return {
    models: (await client.models.list()).data.map((model) => model.id),
    chat: [
      (await client.chat.completions.create(chat)).choices[0].message.content,
      await client.chat.completions.stream(chat).finalContent(),
    ],
    completion: [
      (await completions.create(prompt)).choices[0].text,
      await joined(completions.create({ ...prompt, stream: true }), (one) => one.choices[0].text),
    ],
    transcript: [
      (await audio.transcriptions.create(upload())).text,
      await joined(audio.transcriptions.create(upload({ stream: true })), (one) => one.delta),
      (await audio.transcriptions.create(upload(timed))).words.map((one) => one.word).join(" "),
      (await audio.translations.create(upload({ response_format: "text" }))).trimEnd(),
    ],
    refusal: [refusal instanceof OpenAI.BadRequestError, refusal.param],
  };
}

main(...process.argv.slice(2)).then((seen) => console.log(JSON.stringify(seen)));

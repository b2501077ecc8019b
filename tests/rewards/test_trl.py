"""The guide's recipe under the real GRPOTrainer. It runs only where `trl` is installed."""

import pytest

from tests.docs import run_page

pytestmark = pytest.mark.peers

RIGHT, WRONG, PROSE = "print(2*int(input()))", "print(4)", "Sorry!"


def test_grpo_takes_two_steps(project, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    trl = pytest.importorskip("trl")
    import tokenizers
    import transformers

    run_page(project, "guides/search-loops.md")
    monkeypatch.syspath_prepend(project.root)
    from train import reward, train

    # Each word is a whole reply, so that an untrained model gives every kind of reward.
    words = {word: number for number, word in enumerate(["<end>", "<unk>", RIGHT, WRONG, PROSE])}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "<unk>")),
        eos_token="<end>",
        pad_token="<end>",
        unk_token="<unk>",
    )
    transformers.set_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            vocab_size=len(words),
            hidden_size=16,
            intermediate_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            bos_token_id=None,
            eos_token_id=0,
        )
    )
    model.save_pretrained("tiny")
    before = model.lm_head.weight.clone()
    settings = trl.GRPOConfig(
        "out",
        max_steps=2,
        per_device_train_batch_size=16,
        num_generations=16,
        max_completion_length=1,
        learning_rate=0.01,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    with reward:
        trainer = train("tiny", args=settings, processing_class=tokenizer)
    assert trainer.state.global_step == 2
    assert (reward.scored + reward.losses, reward.faults) == (32, 0)
    steps = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert [entry["rewards/problems/std"] > 0 for entry in steps] == [True, True]
    assert sum(entry["rewards/problems/losses"] for entry in steps) * 16 == reward.losses > 0
    assert not trainer.model.lm_head.weight.equal(before)

"""Word2Vec, with sessions for sentences."""

import numpy as np

from nextcart.index.learned.study import Learnt, Study
from nextcart.index.learned.vectors import vector_table
from nextcart.settings.sources import Word2Vec


def learn(study: Study, settings: Word2Vec) -> Learnt:
    import gensim

    sentences = [items.tolist() for items in np.split(study.sessions.items, study.sessions.offsets[1:-1])]
    # With more than one worker, the result would depend on their timing.
    model = gensim.models.Word2Vec(
        vector_size=settings.dimensions,
        window=settings.window,
        sg=1,
        min_count=1,
        alpha=0.05,
        workers=1,
        seed=study.seed,
    )
    model.build_vocab_from_freq(dict(enumerate(study.counts.tolist())), corpus_count=len(sentences))
    places = np.array([model.wv.key_to_index[item] for item in range(len(study.seen))])
    model.wv.vectors[places] = study.warm(model.wv.vectors[places])
    model.train(sentences, total_examples=len(sentences), epochs=study.epochs(settings.epochs))
    return vector_table(study, model.wv.vectors[places])

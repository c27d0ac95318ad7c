"""Which patients meet a clinical question, and the sentences that say so. It reads only a corpus."""

//! A dry run: the briefing, and the size of what the lenses would be sent.

use playrunner_llm::{Prices, Session};
use playrunner_rules::Masker;

use super::Pipeline;
use crate::{Estimate, Gap, lenses};

impl Pipeline<'_> {
    /// The estimate, and the gaps that the review is already known to have.
    pub async fn estimate(
        &mut self,
        masker: Masker,
        model: Option<(Session, &Prices)>,
    ) -> Result<(Estimate, Vec<Gap>), Gap> {
        let briefing = self.brief(masker).await?;
        let mut gaps = self.summary.gaps.clone();
        let Some((session, prices)) = model else {
            return Ok((Estimate::NOTHING, gaps));
        };
        let conversations = self.conversations(&briefing, session);
        let parts = conversations.parts().await;
        let estimate: Estimate = lenses::sizes(&conversations, &parts)
            .into_iter()
            .map(|(model, tokens)| Estimate::of_call(model, tokens, prices))
            .sum();
        gaps.extend(
            conversations
                .ceiling
                .foresee(estimate.input_tokens)
                .cloned(),
        );
        Ok((estimate, gaps))
    }
}

//! Generations, the targets in each, and their features.

use std::collections::BTreeMap;

use super::find;
use crate::schema;
use crate::source::{Error, Sources, Text};

#[derive(Default)]
pub struct Targets {
    pub generations: Vec<Generation>,
    pub features: Vec<String>,
    /// Those of every generation's targets.
    names: Vec<Text>,
}

pub struct Generation {
    /// Its own name, then those of the groups that it belongs to.
    pub names: Vec<String>,
    /// Each target, with a bit for each of its features.
    pub targets: Vec<(String, u32)>,
}

impl Targets {
    pub fn add(&mut self, sources: &Sources, raw: &schema::Generation<'_>) -> Result<(), Error> {
        let shared = self.declare(&sources.text(raw.features).split(' '))?;
        let mut targets = Vec::new();
        for target in raw.targets.iter().map(|target| sources.text(target)) {
            let words = target.split(' ');
            let (name, features) =
                words.split_first().ok_or_else(|| target.error("the target has no name", "write `\"gfx1030\"`"))?;
            name.unique(sources, &self.names)?;
            self.names.push(name.clone());
            targets.push((name.text.clone(), shared | self.declare(features)?));
        }
        let names = [raw.name].into_iter().chain(raw.groups.split_whitespace()).map(str::to_owned).collect();
        self.generations.push(Generation { names, targets });
        Ok(())
    }

    /// The set of `features`. Naming one is what defines it.
    fn declare(&mut self, features: &[Text]) -> Result<u32, Error> {
        features.iter().try_fold(0, |set, feature| {
            feature.identifier("a feature")?;
            let index = self.features.iter().position(|known| *known == feature.text).unwrap_or(self.features.len());
            self.features.extend((index == self.features.len()).then(|| feature.text.clone()));
            let bit = 1u32.checked_shl(index as u32);
            Ok(set | bit.ok_or_else(|| feature.error("there are over 32 features", "merge those that go together"))?)
        })
    }

    /// The generations that a column name covers.
    pub fn generations(&self, name: &Text) -> Result<Vec<usize>, Error> {
        find(name, "generation", self.generations.iter().flat_map(|g| g.names.iter().map(String::as_str)))?;
        Ok((0..self.generations.len()).filter(|&index| self.generations[index].names.contains(&name.text)).collect())
    }

    /// Each name of a generation or a group, with a bit for each generation that it covers.
    pub fn sets(&self) -> BTreeMap<String, i64> {
        let mut sets = BTreeMap::new();
        for (index, generation) in self.generations.iter().enumerate() {
            generation.names.iter().for_each(|name| *sets.entry(name.clone()).or_default() |= 1 << index);
        }
        sets
    }

    pub fn feature_set(&self, names: &Text) -> Result<u32, Error> {
        let known = self.features.iter().map(String::as_str);
        names.split(' ').iter().try_fold(0, |set, name| Ok(set | 1 << find(name, "feature", known.clone())?))
    }
}

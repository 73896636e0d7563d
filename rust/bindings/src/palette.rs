//! The common colour maps, under matplotlib's names.

use colorous::Gradient;
use pyo3::prelude::*;

const GRADIENTS: &[(&str, Gradient)] = &[
    ("viridis", colorous::VIRIDIS),
    ("cividis", colorous::CIVIDIS),
    ("inferno", colorous::INFERNO),
    ("magma", colorous::MAGMA),
    ("plasma", colorous::PLASMA),
    ("turbo", colorous::TURBO),
    ("cubehelix", colorous::CUBEHELIX),
    ("Blues", colorous::BLUES),
    ("Greens", colorous::GREENS),
    ("Greys", colorous::GREYS),
    ("Oranges", colorous::ORANGES),
    ("Purples", colorous::PURPLES),
    ("Reds", colorous::REDS),
    ("BuGn", colorous::BLUE_GREEN),
    ("BuPu", colorous::BLUE_PURPLE),
    ("GnBu", colorous::GREEN_BLUE),
    ("OrRd", colorous::ORANGE_RED),
    ("PuBu", colorous::PURPLE_BLUE),
    ("PuBuGn", colorous::PURPLE_BLUE_GREEN),
    ("PuRd", colorous::PURPLE_RED),
    ("RdPu", colorous::RED_PURPLE),
    ("YlGn", colorous::YELLOW_GREEN),
    ("YlGnBu", colorous::YELLOW_GREEN_BLUE),
    ("YlOrBr", colorous::YELLOW_ORANGE_BROWN),
    ("YlOrRd", colorous::YELLOW_ORANGE_RED),
    ("BrBG", colorous::BROWN_GREEN),
    ("PRGn", colorous::PURPLE_GREEN),
    ("PiYG", colorous::PINK_GREEN),
    ("PuOr_r", colorous::PURPLE_ORANGE),
    ("RdBu", colorous::RED_BLUE),
    ("RdGy", colorous::RED_GREY),
    ("RdYlBu", colorous::RED_YELLOW_BLUE),
    ("RdYlGn", colorous::RED_YELLOW_GREEN),
    ("Spectral", colorous::SPECTRAL),
];

/// `steps` evenly spaced hex colours, or `None` for a name that is not built in.
#[pyfunction]
pub fn palette(name: &str, steps: u8) -> Option<Vec<String>> {
    let (_, gradient) = GRADIENTS.iter().find(|(known, _)| *known == name)?;
    let color = |step: u8| format!("#{:x}", gradient.eval_rational(step.into(), steps.into()));
    Some((0..steps).map(color).collect())
}

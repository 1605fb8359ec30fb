//! The command line of every benchmark binary.

use std::path::PathBuf;

use strum::VariantArray;

use crate::{Bench, Case, Problem, Result, Scale, WallClock, Workload};

const USAGE: &str = "\
arguments: [WORKLOAD ..] [--seconds 0.15] [--scale cpu|gpu|smoke] [--data FOLDER] [--json]
           [--saved CASE ..]";

/// What to run, and for how long.
pub struct Options {
    /// The workloads named, or else all that suit the scale.
    pub workloads: Vec<Workload>,
    /// The problems named, or else all.
    pub problems: Vec<Problem>,
    /// Cases that the harness does not define, and that `data` must hold.
    pub saved: Vec<String>,
    /// How long to take samples of each.
    pub seconds: f64,
    pub scale: Scale,
    /// A folder of saved cases. Without one, they are generated.
    pub data: Option<PathBuf>,
    /// Whether to print JSON lines.
    pub json: bool,
}

impl Options {
    pub(crate) fn from_command_line() -> Result<Self> {
        let mut arguments = pico_args::Arguments::from_env();
        let seconds = arguments.opt_value_from_str("--seconds")?.unwrap_or(0.15);
        let scale = arguments.opt_value_from_str("--scale")?.unwrap_or(Scale::Cpu);
        let data = arguments.opt_value_from_str("--data")?;
        let saved = arguments.values_from_str("--saved")?;
        let json = arguments.contains("--json");
        let (mut workloads, mut problems) = (Vec::new(), Vec::new());
        while let Some(name) = arguments.opt_free_from_str::<String>()? {
            match name.parse() {
                Ok(problem) => problems.push(problem),
                Err(_) => workloads.push(name.parse().map_err(|_| unknown(&name))?),
            }
        }
        if workloads.is_empty() && problems.is_empty() {
            problems = Problem::VARIANTS.to_vec();
            workloads = Workload::VARIANTS.to_vec();
            workloads.retain(|workload| scale != Scale::Cpu || !workload.is_for_tensor_cores());
        }
        Ok(Self { workloads, problems, saved, seconds, scale, data, json })
    }

    /// Hands each chosen workload to a contender that runs on the host.
    pub fn run_each(&self, contender: impl Fn(Workload, &Case, &Bench) -> Result) -> Result {
        self.workloads.iter().try_for_each(|&workload| {
            let case = self.case(workload)?;
            contender(workload, &case, &Bench::new(&case, self, &WallClock))
        })
    }

    /// The same for each chosen problem.
    pub fn solve_each(&self, contender: impl Fn(Problem, &Case, &Bench) -> Result) -> Result {
        self.problems.iter().try_for_each(|&problem| {
            let case = match &self.data {
                Some(folder) => Case::load(folder, &problem.to_string())?,
                None => problem.case(),
            };
            contender(problem, &case, &Bench::new(&case, self, &WallClock))
        })
    }

    /// The same for each saved case.
    pub fn solve_saved(&self, contender: impl Fn(&Case, &Bench) -> Result) -> Result {
        let folder = self.data.as_ref().ok_or("name the folder of the saved cases with --data")?;
        self.saved.iter().try_for_each(|name| {
            let case = Case::load(folder, name)?;
            contender(&case, &Bench::new(&case, self, &WallClock))
        })
    }

    /// Loads or generates a workload's case.
    pub fn case(&self, workload: Workload) -> Result<Case> {
        match &self.data {
            Some(folder) => Case::load(folder, &workload.to_string()),
            None => Ok(Case::generate(workload, self.scale)),
        }
    }
}

fn unknown(argument: &str) -> String {
    let workloads = Workload::VARIANTS.iter().map(Workload::to_string);
    let names: Vec<_> = workloads.chain(Problem::VARIANTS.iter().map(Problem::to_string)).collect();
    format!("unknown argument `{argument}`\n{USAGE}\nworkloads: {}", names.join(" "))
}

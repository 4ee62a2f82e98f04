use pleated::{Cell, Config, DcrnnConfig, backend::Cpu, burn::module::Module, config::BatchSize};

#[test]
fn every_preset_round_trips_through_toml() {
    for name in Config::presets() {
        let config = Config::preset(name).unwrap();
        let text = config.to_toml().unwrap();
        assert_eq!(Config::default().overlay(&text).unwrap(), config, "{name}");
    }
}

#[test]
fn paper_network_has_expected_parameter_count() {
    let convolutions = (3 + 7 + 11) * 71 * 64 + 3 * 64;
    let recurrent = (192 + 600 + 600 + 3 * (300 + 1)) * 1800;
    let head = 793 * 300 + 301 * 300 + 301 * 12;
    let network = DcrnnConfig::default().init::<Cpu>(&Default::default());
    assert_eq!(
        network.num_params(),
        21 * 50 + convolutions + recurrent + head
    );
}

#[test]
fn set_accepts_every_value_type() {
    let settings = [
        "network.cell=lstm",
        "network.convolutions.0.channels = 5",
        "network.encoder=facebook/esm2_t6_8M_UR50D",
        "training.batch.residues=99",
        "training.rate=1",
    ];
    let config = settings
        .iter()
        .try_fold(Config::default(), |config, setting| config.set(setting))
        .unwrap();
    assert_eq!(config.network.cell, Cell::Lstm);
    assert_eq!(config.network.convolutions[0].channels, 5);
    assert_eq!(config.network.encoder.unwrap(), "facebook/esm2_t6_8M_UR50D");
    assert_eq!(config.training.batch, BatchSize::Residues(99));
    assert_eq!(config.training.rate, 1.0);
}

#[test]
fn invalid_value_error_names_the_key() {
    for (setting, expected_text) in [
        ("network.hiden=3", "hiden"),
        ("network.hidden=0", "network.hidden"),
        ("network.dropout=1.0", "network.dropout"),
        ("training.rate=nan", "training.rate"),
        ("network.cell=transformer", "transformer"),
        ("hidden=3", "hidden=3"),
    ] {
        let message = Config::default().set(setting).unwrap_err().to_string();
        assert!(message.contains(expected_text), "{message}");
    }
    let message = Config::default()
        .overlay("[training]\nepochs = 'many'")
        .unwrap_err();
    assert!(message.to_string().contains("line 2"), "{message}");
}

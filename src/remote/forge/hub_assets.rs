//! The files of a release on GitHub, Gitea or Forgejo.

use std::io::Read;

use anyhow::Result;
use serde::Deserialize;

use super::assets::{Asset, Assets};
use super::{Brand, ForgeRelease, Repo};
use crate::remote::FileInfo;
use crate::support::http::{Content, HttpRequest, encode, media_type, retry};

#[derive(Deserialize)]
pub struct AssetJson {
    id: u64,
    pub name: String,
    size: u64,
    state: Option<String>,
    digest: Option<String>,
    uuid: Option<String>,
}

pub struct HubAssets {
    pub repo: Repo,
    pub release: ForgeRelease,
}

impl HubAssets {
    fn route(&self) -> String {
        format!("/releases/{}/assets", self.release.id)
    }

    fn asset(&self, json: AssetJson) -> Asset {
        let url = match json.uuid {
            Some(uuid) => {
                format!(
                    "{}/attachments/{}",
                    self.repo.api.trim_end_matches("/api/v1"),
                    encode(&uuid)
                )
            }
            None => self.repo.url(&format!("/releases/assets/{}", json.id)),
        };
        let sha256 = json.digest.and_then(|digest| digest.parse().ok());
        Asset {
            entry: FileInfo { name: json.name, size: Some(json.size), sha256 },
            id: json.id,
            url,
            whole: json.state.is_none_or(|state| state == "uploaded"),
        }
    }
}

impl Assets for HubAssets {
    fn place(&self) -> String {
        format!("{} {}", self.repo.place(), self.release.tag)
    }

    fn list(&self) -> Result<Vec<Asset>> {
        let mut assets: Vec<AssetJson> = self.repo.all(&self.route())?;
        assets.sort_by_key(|asset| asset.id);
        Ok(assets.into_iter().map(|json| self.asset(json)).collect())
    }

    fn download(&self, asset: &Asset) -> HttpRequest {
        let request = HttpRequest::new("GET", &asset.url).headers(&self.repo.login);
        request.header("accept", "application/octet-stream")
    }

    fn upload(&self, name: &str, content: &Content) -> Result<Option<Asset>> {
        let query = format!("?name={}", encode(name));
        let reply = if self.repo.brand == Brand::GitHub {
            HttpRequest::new("POST", format!("{}{query}", self.release.upload_url))
                .headers(&self.repo.login)
                .header("content-type", media_type(name))
                .send_content(content)?
        } else {
            // No file holds its own digest, which makes that a safe boundary.
            let boundary = content.sha256;
            // Older servers go by this name for the types that they allow.
            let file = encode(name);
            let head = format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"attachment\"; \
                 filename=\"{file}\"\r\nContent-Type: application/octet-stream\r\n\r\n"
            );
            let tail = format!("\r\n--{boundary}--\r\n");
            let form = || Ok(head.as_bytes().chain(content.send()?).chain(tail.as_bytes()));
            (self.repo.request("POST", &format!("{}{query}", self.route())))
                .header("content-type", format!("multipart/form-data; boundary={boundary}"))
                .send_stream(content.size + (head.len() + tail.len()) as u64, form)?
        };
        match reply.ok() {
            Err(error) if error.to_string().contains("already_exists") => Ok(None),
            reply => Ok(Some(self.asset(reply?.json()?))),
        }
    }

    fn delete(&self, asset: &Asset) -> Result<()> {
        let route =
            if self.repo.brand == Brand::GitHub { "/releases/assets".into() } else { self.route() };
        self.repo.delete(&format!("{route}/{}", asset.id))
    }

    fn has_unique_names(&self) -> bool {
        self.repo.brand == Brand::GitHub
    }

    fn rename(&self, asset: &Asset, name: &str) -> Result<Asset> {
        let route = format!("/releases/assets/{}", asset.id);
        let change = serde_json::json!({ "name": name });
        let json = retry(|| self.repo.request("PATCH", &route).send_json(&change)?.ok()?.json())?;
        Ok(self.asset(json))
    }
}
